"""What the other settings read: the environment and the data folder."""

import environ

from config.home import DEMO_MARK, data_folder

env = environ.Env()
HOME = data_folder()
DEMO = (HOME / DEMO_MARK).exists()
