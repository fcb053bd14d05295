# The folder that holds infrared/sirst and multiband/sandiego.npz (docs/results.md). Without them, only noise is used.
data: ../../data/raw
seed: 0
frames: 32

# A case's keys are those of `Case` in src/dimspot/pipeline/studies/roc/settings.py.
experiments:
  window-cfar:
    title: cfar by window size, for one pixel at SNR 4
    shared: {detector: cfar, snr: 4}
    cases: {3 x 3: {window: 3}, 5 x 5: {window: 5}, 9 x 9: {window: 9}, 21 x 21: {window: 21}, 31 x 31: {window: 31}}
  window-glrt:
    title: glrt by window size, for 3 x 3 pixels at SNR 1.5
    shared: {detector: glrt, side: 3, snr: 1.5}
    cases: {5 x 5: {window: 5}, 7 x 7: {window: 7}, 11 x 11: {window: 11}, 21 x 21: {window: 21}, 31 x 31: {window: 31}}
  area:
    title: By target area, at SNR 1
    shared: {detector: glrt, snr: 1}
    cases:
      glrt, 1 pixel: {side: 1}
      glrt, 9 pixels: {side: 3}
      glrt, 25 pixels: {side: 5}
      glrt, 49 pixels: {side: 7}
      cfar, 49 pixels: {side: 7, detector: cfar}
  snr:
    title: cfar by SNR, for one pixel
    shared: {detector: cfar}
    cases: {SNR 1: {snr: 1}, SNR 2: {snr: 2}, SNR 3: {snr: 3}, SNR 4: {snr: 4}, SNR 6: {snr: 6}}
  bands:
    title: glrt by the number of bands, for 3 x 3 pixels that show at SNR 1.5 in one of them
    shared: {detector: glrt, side: 3, snr: 1.5, spectrum: one band}
    cases: {1 band: {bands: 1}, 3 bands: {bands: 3}, 5 bands: {bands: 5}, 10 bands: {bands: 10}}
  detectors:
    title: cfar against glrt, for 3 x 3 pixels at SNR 1 in every band
    shared: {side: 3, snr: 1}
    cases:
      cfar, 1 band: {detector: cfar}
      cfar, sum of 3: {detector: cfar, bands: 3}
      cfar, sum of 5: {detector: cfar, bands: 5}
      cfar, AND of 3: {detector: cfar, bands: 3, fusion: and}
      cfar, AND of 5: {detector: cfar, bands: 5, fusion: and}
      glrt, 1 band: {detector: glrt}
      glrt, 3 bands: {detector: glrt, bands: 3}
      glrt, 5 bands: {detector: glrt, bands: 5}
  wide-or-narrow:
    title: glrt on five narrow bands, and on their sum, for 3 x 3 pixels
    shared: {detector: glrt, side: 3, bands: 5}
    cases:
      Grey target, wide: {snr: 0.6, wide: true}
      Grey target, narrow: {snr: 0.6}
      Coloured target, wide: {snr: 1.5, spectrum: one band, wide: true}
      Coloured target, narrow: {snr: 1.5, spectrum: one band}
