"""Specialisation: passes that fix constants and uniforms at values that the user gives."""
