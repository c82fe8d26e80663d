from .factories import ar as ar
