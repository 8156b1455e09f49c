"""The pass manager: definitions, pipelines, pass lists and plugins. It knows no pass."""
