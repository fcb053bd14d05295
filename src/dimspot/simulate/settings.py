"""The `simulate:` and `inject:` blocks of params.yaml."""

from dimspot.settings import Settings


class SceneSettings(Settings):
    scene: str


class InjectSettings(Settings):
    kind: str
