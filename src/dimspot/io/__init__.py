"""Reading and writing images, videos and labels."""
