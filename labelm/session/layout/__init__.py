"""What a session file holds, and where. upgrade.py gives older files a new field.

docs/outputs.md describes the file for those who read it with h5py.
"""

from labelm.session.layout.slots import *  # noqa: F403
from labelm.session.layout.values import *  # noqa: F403
