"""covey raced against its peers. Each module here is one family, and has a `races` function."""
