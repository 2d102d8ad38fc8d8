"""The scripted stand-ins for agent, judge and reflection model. Each acts only on the request that it is sent."""
