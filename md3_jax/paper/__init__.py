"""The paper's agent: AaDR, DaLU and DaPO."""
