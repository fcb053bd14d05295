"""One file per DVC stage: read the params, call the library, write the outputs."""
