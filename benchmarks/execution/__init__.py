"""Running agents safely, in other processes and on other machines."""
