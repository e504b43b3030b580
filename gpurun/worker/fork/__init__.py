"""Makes workers by forking a process that has already imported or collected the tests."""
