"""An atmosphere from its parameters: its gases, chemistry and opacities, and the tables of the Rust kernel."""
