# The Python client's generated messages are committed, so that installing it needs no protoc.

.PHONY: client-messages
client-messages:
	@scripts/need-packages client
	protoc -Isidestream=proto --python_out=python/src --pyi_out=python/src proto/transport.proto proto/live.proto
