"""Pictures in, text polygons out."""
