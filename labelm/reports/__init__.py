"""What is made of a file for people to read: reports, figures and tables."""
