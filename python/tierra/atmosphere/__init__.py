"""An atmosphere from its parameters: its gases, chemistry and opacities, and the kernel's tables."""
