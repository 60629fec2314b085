"""The studies of Chen (2001) and Sie, Finkelman, Riley and Smits (2015), run again on synthetic banks."""
