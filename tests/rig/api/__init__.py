"""Holds the routes of the simulated Discord's REST API, in one module for each subject. `rig.rest` serves them."""
