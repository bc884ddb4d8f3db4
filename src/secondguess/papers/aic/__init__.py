"""These modules check the AIC paper against a study, and import nothing from `report`."""
