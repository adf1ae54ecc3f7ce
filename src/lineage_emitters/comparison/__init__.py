"""What either of two files of OpenLineage events lacks, whichever emitters made them."""
