"""Where frames come from, apart from requests, and how they wait for the frame loop."""
