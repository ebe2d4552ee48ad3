"""How vendors and spreadsheets write options and bonds. The benchmarks import this, so it loads no file reader."""
