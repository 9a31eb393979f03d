"""What `tidepool check` looks for. Each judgement yields findings, with their fixes."""
