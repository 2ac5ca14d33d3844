# No regions: the least that the sensor can send.
name: floor
