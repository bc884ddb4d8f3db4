"""Tables, figures and the report, made from a study's result files alone."""
