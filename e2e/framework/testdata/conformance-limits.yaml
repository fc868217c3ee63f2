# The conformance tests that a lab node cannot pass, each with the limit that stops it.
{}
