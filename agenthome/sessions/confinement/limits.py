"""What a confined agent may touch. Each sandbox writes this in its own terms."""

from agenthome.util.value import Value


class Confinement(Value):
    pass
