"""What the driver and the child share. The driver imports it, so it never imports torch."""
