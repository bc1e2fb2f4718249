"""The peers. They import no JAX, so their processes hold only their own memory."""
