"""The experiments of the MCRank and S-box pooling papers, run through sidestream: `make reproduce`."""
