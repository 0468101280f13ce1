"""The `ctrlrun` command, with room in its listen queue for all of the benchmark's connections."""

from socketserver import TCPServer

from ctrlrun.cli.main import main

# With the default of 5, most of 32 connections opened together wait a second or more to be let in.
TCPServer.request_queue_size = 128
main()
