"""Link-time optimisation of the stages of one graphics pipeline."""
