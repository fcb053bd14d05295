"""DINOv2 (Oquab et al. 2023), a frozen image model that networks may build on."""
