package main

func Example() {
	main()
	// Output:
	// model: The chart is 64 pixels wide.
	// restarts: 1
}
