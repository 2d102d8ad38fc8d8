"""The claim of `skillopt gate`: screen every task cheaply, and spend more only on what the screening missed."""
