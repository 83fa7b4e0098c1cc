"""The app's pages, and the classes that prepare what they show."""
