"""What every algorithm stands on: compilation, threads, the SIMD tile, metrics and input checks."""
