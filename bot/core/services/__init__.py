"""What front ends call. Each service makes its own checks."""
