# The programs link the static library, so this one takes the transport's objects rather than baton::mpi.
if(TARGET baton_mpi)
  baton_program(baton-mpi-train ${CMAKE_CURRENT_LIST_DIR} INSTALL)
  target_link_libraries(baton-mpi-train PRIVATE baton_mpi_objects MPI::MPI_C)
endif()
