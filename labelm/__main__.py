from labelm.cli import main

main()
