"""Where exactly is the outline, at the full size of the photo?"""
