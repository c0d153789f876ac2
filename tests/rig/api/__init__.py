"""The routes of the stand-in's REST API, by subject. `rig.rest` serves them."""
