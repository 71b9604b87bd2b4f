"""What photos look like to the algorithms: deep features, matches and superpixels."""
