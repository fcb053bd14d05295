"""Lightning, for any network. A family brings its own settings and task, and nothing here names one."""
