"""From files of footage to detections, tracks and pictures of them."""
