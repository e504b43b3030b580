"""The pytest plugin: it collects, runs and observes, and judges nothing.

It runs in the tests' interpreter, loaded by path under another name. So it imports only
the standard library and pytest, and its own modules relatively.
"""
