"""Host code of any kind on the simulator's engine, with launches going to any device."""
