"""And-inverter graphs."""
