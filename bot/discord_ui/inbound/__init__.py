"""What members write, edit and delete, on its way to the core, whether it is heard live or found later."""
