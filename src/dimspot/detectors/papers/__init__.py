"""F-CNN, STI, the debris FCN and their rivals."""
