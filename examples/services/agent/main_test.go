package main

func Example() {
	main()
	// Output:
	// call: mcp__charts__draw {"size":-1}; failed: true
	// call: mcp__charts__draw {"size":64}; failed: false
	// model: The chart is 64 pixels wide.
}
