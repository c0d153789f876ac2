"""Gets messages to Discord as fast as its rate limits allow."""
