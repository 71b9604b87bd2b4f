"""Config files of the plugins. `maskwright.config_path` finds one by name."""
