name: napari-cytoatlas
display_name: cytoatlas
visibility: public
categories: [Visualization, Measurement]
contributions:
  commands:
    - id: napari-cytoatlas.main
      title: Map cell types
      python_name: cytoatlas.gui.dock:MainDock
    - id: napari-cytoatlas.read
      title: Open a cytoatlas study or map
      python_name: cytoatlas.gui.contributions:get_reader
    - id: napari-cytoatlas.sample
      title: Open the simulated brain
      python_name: cytoatlas.gui.contributions:sample_layers
  widgets:
    - command: napari-cytoatlas.main
      display_name: Cell-type maps
  readers:
    - command: napari-cytoatlas.read
      accepts_directories: true
      filename_patterns:
        - "*study.json"
        - "*fit.npz"
        - "*_density.nii.gz"
        - "*_proportion.nii.gz"
        - "*_correlation.nii.gz"
        - "*_probability.nii.gz"
        - "*residual.nii.gz"
  sample_data:
    - command: napari-cytoatlas.sample
      key: simulated_brain
      display_name: Simulated brain
