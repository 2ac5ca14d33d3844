"""The feedback imager: a detector's uncertainty steers the sensor."""
