name: napari-cytoatlas
display_name: cytoatlas
visibility: public
categories: [Visualization, Measurement]
contributions:
  commands:
    - id: napari-cytoatlas.main
      title: Map cell types
      python_name: cytoatlas.gui.dock:MainDock
    - id: napari-cytoatlas.experiments
      title: Experiment with the panel
      python_name: cytoatlas.gui.experiments.dock:ExperimentDock
    - id: napari-cytoatlas.cells
      title: Map single cells
      python_name: cytoatlas.gui.mapping.dock:MappingDock
    - id: napari-cytoatlas.genes
      title: Fit gene models
      python_name: cytoatlas.gui.genemodels.dock:GeneModelDock
    - id: napari-cytoatlas.read
      title: Open a cytoatlas study or map
      python_name: cytoatlas.gui.contributions:get_reader
    - id: napari-cytoatlas.sample
      title: Open the simulated brain
      python_name: cytoatlas.gui.contributions:sample_layers
  widgets:
    - command: napari-cytoatlas.main
      display_name: Cell-type maps
    - command: napari-cytoatlas.experiments
      display_name: Panel experiments
    - command: napari-cytoatlas.cells
      display_name: Single cells
    - command: napari-cytoatlas.genes
      display_name: Gene models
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
        - "*.h5ad"
        - "*.loom"
        - "*energy.mhd"
        - "*energy.raw"
        - "*grid?nnotation.mhd"
        - "*grid?nnotation.raw"
        - "*grid?nnotation.zip"
        - "*_coronal_*.zip"
        - "*_sagittal_*.zip"
        - "*_200um.zip"
        - "*annotation_[0-9]*.nrrd"
        - "*average_template_[0-9]*.nrrd"
  sample_data:
    - command: napari-cytoatlas.sample
      key: simulated_brain
      display_name: Simulated brain
